# With workers, add `--engine, temporal` to its args.
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner-watcher}
spec:
  replicas: 1
  selector:
    matchLabels: &labels {app.kubernetes.io/name: runner, app.kubernetes.io/component: watcher}
  template:
    metadata: {labels: *labels}
    spec:
      terminationGracePeriodSeconds: 660 # the longest `timeout` of a Tool, and a minute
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
          args: [reconcile, --watch]
          envFrom:
            - configMapRef: {name: runner}
            - secretRef: {name: runner-work}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          startupProbe:
            exec: &pulse {command: [sh, -c, "find /tmp/pulse -mmin -1 | grep -q ."]}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe: {exec: *pulse, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 8}
          volumeMounts:
            - {name: home, mountPath: /home/runner}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
