# One agent on each node labelled llmfleet/agent=true. It holds one of the node's GPUs while it runs.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: llmfleet-agent
  namespace: llmfleet
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: llmfleet
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: llmfleet
        app.kubernetes.io/component: agent
    spec:
      nodeSelector:
        llmfleet/agent: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsUser: 7411
        runAsGroup: 7411
        fsGroup: 7411
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes a hostPath for root, and fsGroup does not apply to one.
        - name: own-home
          image: llmfleet:0.1.0
          command: [chown, "7411:7411", /var/lib/llmfleet]
          workingDir: /
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/llmfleet}
      containers:
        - name: agent
          image: llmfleet:0.1.0
          args:
            - agent
            - --join-file=/etc/llmfleet/join/token
            - --name=$(KUBERNETES_NODE_NAME)
          env:
            - name: KUBERNETES_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          envFrom:
            - secretRef: {name: llmfleet-keys, optional: true}
          lifecycle:
            # The job gets two minutes to end. SIGTERM then stops it and keeps what it has measured.
            preStop:
              exec:
                command: [sh, -c, "kill -USR1 1 && sleep 120"]
          # It asks about the volume and never about the controller, whose outage an agent works through.
          # It is rare because it runs beside measurements.
          livenessProbe:
            exec:
              command: [test, -w, /var/lib/llmfleet]
            periodSeconds: 300
            timeoutSeconds: 30
          resources:
            requests: {cpu: "2", memory: 8Gi}
            # No CPU limit: its throttling would be measured.
            limits:
              nvidia.com/gpu: 1
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/llmfleet}
            - {name: join, mountPath: /etc/llmfleet/join, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # The node's identity, outbox, runtimes and weights outlive the pod.
        - name: home
          hostPath: {path: /var/lib/llmfleet-agent, type: DirectoryOrCreate}
        - name: join
          secret:
            secretName: llmfleet-join
            # 0440
            defaultMode: 288
        - {name: tmp, emptyDir: {}}
