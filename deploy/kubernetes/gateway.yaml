apiVersion: apps/v1
kind: Deployment
metadata: {name: runner-gateway}
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: runner, app.kubernetes.io/component: gateway}
  template:
    metadata: {labels: *labels}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: runner
          image: runner:0.1.0
          args: [serve, --no-link, --host, 0.0.0.0]
          envFrom:
            - configMapRef: {name: runner}
            - secretRef: {name: runner-gateway}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          ports: [{name: http, containerPort: 8420}]
          startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /health, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /ready, port: http}, timeoutSeconds: 10}
          volumeMounts:
            - {name: home, mountPath: /home/runner}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: runner-gateway}
spec:
  selector: {app.kubernetes.io/name: runner, app.kubernetes.io/component: gateway}
  ports: [{name: http, port: 80, targetPort: http}]
