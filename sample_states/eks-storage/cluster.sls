# A cluster whose EBS add-on has an IAM role of its own, which only its ServiceAccount can assume.
#   kconsole apply cluster.sls --params params.yaml
# The VPC is yours to bring. Its main route table must lead to the internet, or no node can join.
{% set name = params.get('name', 'storage') %}

{% for zone, block in params.subnets.items() %}
{{ name }}-{{ zone }}:
  aws.ec2.subnet.present:
    - vpc_id: {{ params.vpc_id }}
    - availability_zone: {{ zone }}
    - cidr_block: {{ block }}
    - map_public_ip_on_launch: true
{% endfor %}

{% macro subnets() -%}
[{% for zone in params.subnets %}"${aws.ec2.subnet:{{ name }}-{{ zone }}:resource_id}", {% endfor %}]
{%- endmacro %}

{% for role, service, policies in [
  ('cluster', 'eks', ['AmazonEKSClusterPolicy']),
  ('nodes', 'ec2', ['AmazonEKSWorkerNodePolicy', 'AmazonEKS_CNI_Policy', 'AmazonEC2ContainerRegistryReadOnly']),
] %}
{{ name }}-{{ role }}:
  aws.iam.role.present:
    - assume_role_policy_document:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: {{ service }}.amazonaws.com}, Action: sts:AssumeRole}
{% for policy in policies %}
{{ name }}-{{ role }}-{{ policy }}:
  aws.iam.role_policy_attachment.present:
    - role_name: {{ name }}-{{ role }}
    - policy_arn: arn:aws:iam::aws:policy/{{ policy }}
{% endfor %}
{% endfor %}

{{ name }}:
  aws.eks.cluster.present:
    - version: "{{ params.get('version', '1.33') }}"
    - role_arn: ${aws.iam.role:{{ name }}-cluster:arn}
    - resources_vpc_config: {subnetIds: {{ subnets() }}}
    - access_config: {authenticationMode: API}

# Change this, and the node group, which pins no version of it, gets new nodes.
{{ name }}-template:
  aws.ec2.launch_template.present:
    - launch_template_data:
        BlockDeviceMappings:
          - DeviceName: /dev/xvda
            Ebs: {VolumeSize: {{ params.get('disk_size', 40) }}, VolumeType: gp3, Encrypted: true}
        MetadataOptions: {HttpTokens: required}

{{ name }}-workers:
  aws.eks.nodegroup.present:
    - resource_id: workers
    - cluster_name: {{ name }}
    - node_role: ${aws.iam.role:{{ name }}-nodes:arn}
    - subnets: {{ subnets() }}
    - instance_types: [t3.medium]
    - launch_template: {name: {{ name }}-template}

{{ name }}-oidc:
  aws.iam.open_id_connect_provider.present:
    - url: ${aws.eks.cluster:{{ name }}:identity:oidc:issuer}
    - client_id_list: [sts.amazonaws.com]

# The issuer is part of a condition's key. References fill in only values, so this one is JSON text.
{% set provider = 'aws.iam.open_id_connect_provider:' ~ name ~ '-oidc' %}
{{ name }}-ebs:
  aws.iam.role.present:
    - assume_role_policy_document: |
        {
          "Version": "2012-10-17",
          "Statement": [{
            "Effect": "Allow",
            "Principal": {"Federated": "${ {{- provider }}:arn}"},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": {
              "${ {{- provider }}:issuer}:aud": "sts.amazonaws.com",
              "${ {{- provider }}:issuer}:sub": "system:serviceaccount:kube-system:ebs-csi-controller-sa"
            }}
          }]
        }

{{ name }}-ebs-driver:
  aws.iam.role_policy_attachment.present:
    - role_name: {{ name }}-ebs
    - policy_arn: arn:aws:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy

# AWS's own policy does not cover volumes that are encrypted with your keys.
{{ name }}-ebs-keys:
  aws.iam.policy.present:
    - policy_document:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [kms:CreateGrant, kms:Decrypt, kms:DescribeKey, kms:GenerateDataKeyWithoutPlaintext]
            Resource: "*"
            Condition:
              StringLike: {kms:ViaService: ec2.*.amazonaws.com}
              StringEquals: {aws:ResourceTag/cluster: {{ name }}}
  aws.iam.role_policy_attachment.present:
    - role_name: {{ name }}-ebs
    - policy_arn: ${aws.iam.policy:{{ name }}-ebs-keys:arn}

{{ name }}-aws-ebs-csi-driver:
  aws.eks.addon.present:
    - resource_id: aws-ebs-csi-driver
    - cluster_name: {{ name }}
    - service_account_role_arn: ${aws.iam.role:{{ name }}-ebs:arn}
