# A cluster with nodes, access and add-ons. No `require` is needed: what names a resource follows it.
#   kconsole apply cluster.sls --params params.yaml
# The VPC is yours to bring. Its main route table must lead to the internet, or no node can join.
{% set name = params.get('name', 'staging') %}
{% set version = params.get('version', '1.33') %}
{% set blocks = params.get('subnets', {'us-east-1a': '172.31.200.0/24', 'us-east-1b': '172.31.201.0/24'}) %}

{% for zone, block in blocks.items() %}
{{ name }}-{{ zone }}:
  aws.ec2.subnet.present:
    - vpc_id: {{ params.vpc_id }}
    - availability_zone: {{ zone }}
    - cidr_block: {{ block }}
    - map_public_ip_on_launch: true
    - tags: {Name: {{ name }}-{{ zone }}}
{% endfor %}

{% macro subnets() -%}
[{% for zone in blocks %}"${aws.ec2.subnet:{{ name }}-{{ zone }}:resource_id}", {% endfor %}]
{%- endmacro %}

{% for role, service, policies in [
  ('cluster', 'eks', ['AmazonEKSClusterPolicy']),
  ('nodes', 'ec2', ['AmazonEKSWorkerNodePolicy', 'AmazonEKS_CNI_Policy', 'AmazonEC2ContainerRegistryReadOnly']),
  ('backup', 'pods.eks', []),
] %}
{{ name }}-{{ role }}:
  aws.iam.role.present:
    - assume_role_policy_document:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: {{ service }}.amazonaws.com}
            Action: [sts:AssumeRole, sts:TagSession]
{% for policy in policies %}
{{ name }}-{{ role }}-{{ policy }}:
  aws.iam.role_policy_attachment.present:
    - role_name: {{ name }}-{{ role }}
    - policy_arn: arn:aws:iam::aws:policy/{{ policy }}
{% endfor %}
{% endfor %}

{{ name }}:
  aws.eks.cluster.present:
    - version: "{{ version }}"
    - role_arn: ${aws.iam.role:{{ name }}-cluster:arn}
    - resources_vpc_config: {subnetIds: {{ subnets() }}}
    - access_config: {authenticationMode: API}
    - bootstrap_self_managed_addons: false

{{ name }}-workers:
  aws.eks.nodegroup.present:
    - resource_id: workers
    - cluster_name: {{ name }}
    - version: "{{ version }}"
    - node_role: ${aws.iam.role:{{ name }}-nodes:arn}
    - subnets: {{ subnets() }}
    - instance_types: [t3.medium]
    - scaling_config: {minSize: 1, maxSize: 3, desiredSize: 2}

{{ name }}-viewers:
  aws.eks.access_entry.present:
    - cluster_name: {{ name }}
    - principal_arn: {{ params.get('viewer_arn', 'arn:aws:iam::111122223333:role/viewers') }}
    - access_policies:
        - policyArn: arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy
          accessScope: {type: cluster}

{{ name }}-backup-identity:
  aws.eks.pod_identity_association.present:
    - cluster_name: {{ name }}
    - namespace: default
    - service_account: backup
    - role_arn: ${aws.iam.role:{{ name }}-backup:arn}

{% for addon in ['vpc-cni', 'kube-proxy', 'eks-pod-identity-agent', 'coredns'] %}
{{ name }}-{{ addon }}:
  aws.eks.addon.present:
    - resource_id: {{ addon }}
    - cluster_name: {{ name }}
    # Where no version is given, a new add-on gets AWS's default, and keeps it.
    - addon_version: {{ params.get('addon_versions', {}).get(addon, 'null') }}
{% endfor %}

# This goes to the selected context, not to the cluster above.
{{ name }}-facts:
  k8s.core.v1.config_map.present:
    - data:
        cluster: ${aws.eks.cluster:{{ name }}:arn}
