#!yaml
configmap/default/settings:
  k8s.core.v1.config_map.present:
  - resource_id: settings
  - metadata:
      name: settings
      namespace: default
  - data:
      mode: old
      template: '{{ braces }} ${HOME}'

secret/default/login:
  k8s.core.v1.secret.present:
  - resource_id: login
  - metadata:
      name: login
      namespace: default
  - data:
      password: <withheld by kconsole>
  - type: Opaque

service/default/web:
  k8s.core.v1.service.present:
  - resource_id: web
  - metadata:
      name: web
      namespace: default
  - spec:
      ports:
      - protocol: TCP
        port: 80
        target_port: 80
      selector:
        app: web
      type: ClusterIP
      session_affinity: None
      ip_family_policy: SingleStack
      internal_traffic_policy: Cluster
