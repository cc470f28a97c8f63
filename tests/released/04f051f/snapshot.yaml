apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: default
data:
  mode: old
  template: '{{ braces }} ${HOME}'
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: default
data:
  password: <withheld by kconsole>
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: default
spec:
  ports:
  - protocol: TCP
    port: 80
    targetPort: 80
  selector:
    app: web
  type: ClusterIP
  sessionAffinity: None
  ipFamilyPolicy: SingleStack
  internalTrafficPolicy: Cluster
