apiVersion: v1
kind: Namespace
metadata:
  name: llmfleet
---
apiVersion: v1
kind: Service
metadata:
  name: llmfleet-controller
  namespace: llmfleet
spec:
  selector:
    app.kubernetes.io/name: llmfleet
    app.kubernetes.io/component: controller
  ports:
    - {name: grpc, port: 7411, protocol: TCP}
    - {name: quic, port: 7411, protocol: UDP}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: llmfleet-controller
  namespace: llmfleet
spec:
  serviceName: llmfleet-controller
  # A fleet has one controller.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: llmfleet
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: llmfleet
        app.kubernetes.io/component: controller
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7412"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7411
        runAsGroup: 7411
        fsGroup: 7411
        # Otherwise each start would open the CA's key to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: llmfleet:0.1.0
          args:
            - controller
            - --advertise=llmfleet-controller.llmfleet.svc:7411
            - --metrics=0.0.0.0:7412
          envFrom:
            - secretRef: {name: llmfleet-keys, optional: true}
          ports:
            - {name: grpc, containerPort: 7411, protocol: TCP}
            - {name: quic, containerPort: 7411, protocol: UDP}
            - {name: metrics, containerPort: 7412, protocol: TCP}
          # Not /healthz, which fails on a full disk: a restart frees nothing, and drops what waits to be stored.
          # Rebuilding the index of a large store takes minutes.
          startupProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/llmfleet}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # Results are small. This is room for the weights that pass through to agents.
          requests: {storage: 200Gi}
