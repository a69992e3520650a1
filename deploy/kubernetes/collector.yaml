apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetprof-collector
spec:
  # With artefacts in S3, drop the claim and the strategy, and run several.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: fleetprof-collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetprof-collector}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/scheme: https
        prometheus.io/port: "7470"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        runAsGroup: 7470
        fsGroup: 7470
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: fleetprof-collector
          args:
            - --config=/run/secrets/fleetprof/collector.conf
            - --artefacts=/var/lib/fleetprof/artefacts
            - --listen=0.0.0.0:7470
            # An agent must dial the very collector that made its channel.
            - --control-advertise=$(POD_IP):7471
            - --log-format=json
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: https, containerPort: 7470}
            - {name: control, containerPort: 7471}
          # It migrates the schema before it answers.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /run/secrets/fleetprof, readOnly: true}
            - {name: artefacts, mountPath: /var/lib/fleetprof}
            - {name: scratch, mountPath: /var/tmp}
      volumes:
        - name: config
          secret: {secretName: fleetprof-collector}
        - name: artefacts
          persistentVolumeClaim: {claimName: fleetprof-artefacts}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: fleetprof-collector
spec:
  selector: {app.kubernetes.io/name: fleetprof-collector}
  ports:
    - {name: https, port: 7470, targetPort: https}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fleetprof-artefacts
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
