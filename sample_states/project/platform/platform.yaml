apiVersion: v1
kind: Namespace
metadata:
  name: store
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  CURRENCY: EUR
