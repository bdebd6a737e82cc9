apiVersion: apps/v1
kind: Deployment
metadata: {name: scintra}
spec:
  replicas: 2
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scintra
          image: scintra
          ports:
            - {name: dicom, containerPort: 11112}
            - {name: console, containerPort: 8080}
          # PGPASSWORD, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
          envFrom: [{secretRef: {name: scintra}}]
          startupProbe: {httpGet: {path: /healthz, port: console}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: console}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: console}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/scintra, readOnly: true}
            - {name: scratch, mountPath: /var/lib/scintra}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: scintra}}
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: scintra}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: scintra}
