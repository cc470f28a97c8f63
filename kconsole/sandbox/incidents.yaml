# Five things that are broken on purpose, for `!` and `kconsole problems` to find.
apiVersion: v1
kind: Namespace
metadata: {name: incidents}
---
# The claim names a StorageClass that does not exist.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: pg, namespace: incidents}
spec:
  serviceName: pg
  selector:
    matchLabels: {app: pg}
  template:
    metadata:
      labels: {app: pg}
    spec:
      containers:
        - name: pg
          image: incidents/pg:16
          ports: [{containerPort: 5432}]
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: gp3-typo
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata: {name: pg, namespace: incidents}
spec:
  selector: {app: pg}
  ports: [{port: 5432}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: incidents}
data: {SMTP_HOST: mail.invalid}
---
# The ConfigMap's name is misspelt.
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer, namespace: incidents}
spec:
  replicas: 2
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      containers:
        - name: mailer
          image: incidents/mailer:3
          envFrom:
            - configMapRef: {name: setings}
---
# Its pod is ready, and has been killed for memory.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: incidents}
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - name: search
          image: incidents/search:leak
          ports: [{containerPort: 9200}]
          resources:
            limits: {memory: 64Mi}
---
# The selector matches no pod.
apiVersion: v1
kind: Service
metadata: {name: search, namespace: incidents}
spec:
  selector: {app: serach}
  ports: [{port: 9200}]
---
# Its container crashes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: billing, namespace: incidents}
spec:
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
    spec:
      containers:
        - {name: billing, image: "incidents/billing:crash"}
