apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fleetprof-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fleetprof-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetprof-agent}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7472"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: fleetprof-agent
          args:
            - --url=https://fleetprof-collector:7470
            - --join-token-file=/run/secrets/fleetprof/token
            - --host=$(NODE_NAME)
            - --metrics-listen=0.0.0.0:7472
            - --log-format=json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 7472}
          # No readiness probe: it would stall a rollout while the collector is away.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          # No limit on CPU: a throttled agent loses events, and lengthens a heap snapshot's pause.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profiles keep a container from reading any process outside it.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            # deploy/systemd/fleetprof-agent.service.in says what each is for.
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE
                - DAC_OVERRIDE
                - PERFMON
                - IPC_LOCK
                - SYS_NICE
                - SYSLOG
                - CHECKPOINT_RESTORE
                - SETUID
                - SETGID
                - KILL
                - SYS_ADMIN
          volumeMounts:
            - {name: join-token, mountPath: /run/secrets/fleetprof, readOnly: true}
            - {name: data, mountPath: /var/lib/fleetprof-agent}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: join-token
          secret: {secretName: fleetprof-join-token}
        # The node keeps its credential and its spool when the pod is replaced.
        - name: data
          hostPath: {path: /var/lib/fleetprof-agent, type: DirectoryOrCreate}
        - name: scratch
          emptyDir: {}
