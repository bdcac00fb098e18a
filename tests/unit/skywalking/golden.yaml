# What released versions write. Do not regenerate it: a change here restarts users' pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: apm
  name: sw-oap
  labels:
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: rbac
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}}}'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: apm
  name: sw-oap
  labels:
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: rbac
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"rules":{}}'
rules:
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: apm
  name: sw-oap
  labels:
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: rbac
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"roleRef":{},"subjects":{}}'
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sw-oap
subjects:
- kind: ServiceAccount
  namespace: apm
  name: sw-oap
---
apiVersion: v1
kind: Service
metadata:
  namespace: apm
  name: sw-oap
  labels:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: service
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"spec":{"ports":{"admin":{"name":{},"port":{},"protocol":{},"targetPort":{}},"grpc":{"name":{},"port":{},"protocol":{},"targetPort":{}},"http-monitoring":{"name":{},"port":{},"protocol":{},"targetPort":{}},"logql":{"name":{},"port":{},"protocol":{},"targetPort":{}},"promql":{"name":{},"port":{},"protocol":{},"targetPort":{}},"rest":{"name":{},"port":{},"protocol":{},"targetPort":{}}},"selector":{},"type":{}}}'
spec:
  type: ClusterIP
  selector:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
  ports:
  - name: rest
    port: 12800
    targetPort: 12800
    protocol: TCP
  - name: grpc
    port: 11800
    targetPort: 11800
    protocol: TCP
  - name: http-monitoring
    port: 1234
    targetPort: 1234
    protocol: TCP
  - name: admin
    port: 17128
    targetPort: 17128
    protocol: TCP
  - name: promql
    port: 9090
    targetPort: 9090
    protocol: TCP
  - name: logql
    port: 3100
    targetPort: 3100
    protocol: TCP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: apm
  name: sw-oap
  labels:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: deployment
  annotations:
    operator.skywalking.apache.org/sources: '{"ConfigMap/tuning":"6d4bcb03","Secret/ca":"6d4bcb03","Secret/login/password":"6d4bcb03","Secret/login/username":"absent"}'
    operator.skywalking.apache.org/rotation: 1675dee9bd52
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"annotations":{"operator.skywalking.apache.org/rotation":{},"operator.skywalking.apache.org/sources":{}},"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"spec":{"minReadySeconds":{},"replicas":{},"selector":{},"template":{"metadata":{"annotations":{"operator.skywalking.apache.org/rotation":{}},"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}}},"spec":{"affinity":{},"containers":{"oap":{"env":{"EMPTY":{},"IP":{},"JAVA_OPTS":{},"SKYWALKING_COLLECTOR_UID":{},"SW_CLUSTER":{},"SW_CLUSTER_K8S_LABEL":{},"SW_CLUSTER_K8S_NAMESPACE":{},"SW_HEALTH_CHECKER":{},"SW_STORAGE":{},"SW_STORAGE_BANYANDB_PASSWORD":{},"SW_STORAGE_BANYANDB_SSL_TRUST_CA_PATH":{},"SW_STORAGE_BANYANDB_TARGETS":{},"SW_STORAGE_BANYANDB_USER":{},"SW_TELEMETRY":{}},"envFrom":{},"image":{},"imagePullPolicy":{},"livenessProbe":{},"name":{},"ports":{"grpc":{"containerPort":{},"name":{},"protocol":{}},"http-monitoring":{"containerPort":{},"name":{},"protocol":{}},"rest":{"containerPort":{},"name":{},"protocol":{}}},"readinessProbe":{},"resources":{},"startupProbe":{},"volumeMounts":{"storage-tls":{}}}},"imagePullSecrets":{},"nodeSelector":{},"serviceAccountName":{},"tolerations":{},"volumes":{"storage-tls":{}}}}}}'
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
spec:
  replicas: 2
  minReadySeconds: 5
  selector:
    matchLabels:
      app: oap
      operator.skywalking.apache.org/oap-server-name: sw
  template:
    metadata:
      labels:
        app: oap
        operator.skywalking.apache.org/oap-server-name: sw
        operator.skywalking.apache.org/application: oapserver
        operator.skywalking.apache.org/component: pod
      annotations:
        operator.skywalking.apache.org/rotation: 1675dee9bd52
    spec:
      serviceAccountName: sw-oap
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: oap
                  operator.skywalking.apache.org/oap-server-name: sw
      containers:
      - name: oap
        image: apache/skywalking-oap-server:11.0.0
        imagePullPolicy: IfNotPresent
        ports:
        - name: grpc
          containerPort: 11800
          protocol: TCP
        - name: rest
          containerPort: 12800
          protocol: TCP
        - name: http-monitoring
          containerPort: 1234
          protocol: TCP
        startupProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 10
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 60
        livenessProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 5
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 10
        readinessProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 5
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 10
        env:
        - name: JAVA_OPTS
          value: -Xmx2145M
        - name: SW_CLUSTER
          value: kubernetes
        - name: SW_CLUSTER_K8S_NAMESPACE
          value: apm
        - name: SW_CLUSTER_K8S_LABEL
          value: app=oap,operator.skywalking.apache.org/oap-server-name=sw
        - name: SKYWALKING_COLLECTOR_UID
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.uid
        - name: SW_HEALTH_CHECKER
          value: default
        - name: SW_TELEMETRY
          value: none
        - name: EMPTY
        - name: IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
              apiVersion: v1
        - name: SW_STORAGE
          value: banyandb
        - name: SW_STORAGE_BANYANDB_TARGETS
          value: db-banyandb-grpc.apm:17912
        - name: SW_STORAGE_BANYANDB_USER
          valueFrom:
            secretKeyRef:
              name: login
              key: username
              optional: true
        - name: SW_STORAGE_BANYANDB_PASSWORD
          valueFrom:
            secretKeyRef:
              name: login
              key: password
              optional: true
        - name: SW_STORAGE_BANYANDB_SSL_TRUST_CA_PATH
          value: /skywalking/bydb-tls/ca.crt
        envFrom:
        - prefix: SW_
          configMapRef:
            name: tuning
        resources:
          requests:
            cpu: 1
          limits:
            memory: 3G
        volumeMounts:
        - name: storage-tls
          mountPath: /skywalking/bydb-tls
          readOnly: true
      volumes:
      - name: storage-tls
        secret:
          secretName: ca
          defaultMode: 420
      nodeSelector:
        disk: ssd
      tolerations:
      - key: apm
        operator: Exists
      imagePullSecrets:
      - name: registry
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: apm
  name: sw-oap
  labels:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: budget
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"spec":{"maxUnavailable":{},"selector":{},"unhealthyPodEvictionPolicy":{}}}'
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: oap
      operator.skywalking.apache.org/oap-server-name: sw
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: apm
  name: sw-oap
  labels:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: ingress
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"spec":{"rules":{}}}'
spec:
  rules:
  - host: oap.example.com
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service:
            name: sw-oap
            port:
              number: 12800
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: apm
  name: sw-oap
  labels:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: deployment
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"spec":{"minReadySeconds":{},"replicas":{},"selector":{},"template":{"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}}},"spec":{"affinity":{},"containers":{"oap":{"env":{"JAVA_OPTS":{},"SKYWALKING_COLLECTOR_UID":{},"SW_CLUSTER":{},"SW_CLUSTER_K8S_LABEL":{},"SW_CLUSTER_K8S_NAMESPACE":{},"SW_ES_PASSWORD":{},"SW_ES_USER":{},"SW_HEALTH_CHECKER":{},"SW_STORAGE":{},"SW_STORAGE_ES_CLUSTER_NODES":{},"SW_STORAGE_ES_HTTP_PROTOCOL":{},"SW_STORAGE_ES_SSL_JKS_PASS":{},"SW_STORAGE_ES_SSL_JKS_PATH":{},"SW_TELEMETRY":{}},"image":{},"imagePullPolicy":{},"livenessProbe":{},"name":{},"ports":{"grpc":{"containerPort":{},"name":{},"protocol":{}},"http-monitoring":{"containerPort":{},"name":{},"protocol":{}},"rest":{"containerPort":{},"name":{},"protocol":{}}},"readinessProbe":{},"startupProbe":{},"volumeMounts":{"cert":{}}}},"serviceAccountName":{},"volumes":{"cert":{}}}}}}'
spec:
  replicas: 1
  minReadySeconds: 5
  selector:
    matchLabels:
      app: oap
      operator.skywalking.apache.org/oap-server-name: sw
  template:
    metadata:
      labels:
        app: oap
        operator.skywalking.apache.org/oap-server-name: sw
        operator.skywalking.apache.org/application: oapserver
        operator.skywalking.apache.org/component: pod
    spec:
      serviceAccountName: sw-oap
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: oap
                  operator.skywalking.apache.org/oap-server-name: sw
      containers:
      - name: oap
        image: apache/skywalking-oap-server:9.7.0
        imagePullPolicy: IfNotPresent
        ports:
        - name: grpc
          containerPort: 11800
          protocol: TCP
        - name: rest
          containerPort: 12800
          protocol: TCP
        - name: http-monitoring
          containerPort: 1234
          protocol: TCP
        startupProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 10
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 60
        livenessProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 5
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 10
        readinessProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 5
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 10
        env:
        - name: JAVA_OPTS
          value: -Xmx2048M
        - name: SW_CLUSTER
          value: kubernetes
        - name: SW_CLUSTER_K8S_NAMESPACE
          value: apm
        - name: SW_CLUSTER_K8S_LABEL
          value: app=oap,operator.skywalking.apache.org/oap-server-name=sw
        - name: SKYWALKING_COLLECTOR_UID
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.uid
        - name: SW_TELEMETRY
          value: prometheus
        - name: SW_HEALTH_CHECKER
          value: default
        - name: SW_STORAGE
          value: elasticsearch
        - name: SW_ES_USER
          valueFrom:
            secretKeyRef:
              name: login
              key: username
              optional: true
        - name: SW_ES_PASSWORD
          valueFrom:
            secretKeyRef:
              name: login
              key: password
              optional: true
        - name: SW_STORAGE_ES_SSL_JKS_PATH
          value: /skywalking/p12/storage.p12
        - name: SW_STORAGE_ES_SSL_JKS_PASS
          value: skywalking
        - name: SW_STORAGE_ES_HTTP_PROTOCOL
          value: https
        - name: SW_STORAGE_ES_CLUSTER_NODES
          value: skywalking-storage:9200
        volumeMounts:
        - name: cert
          mountPath: /skywalking/p12
      volumes:
      - name: cert
        secret:
          secretName: ca
          defaultMode: 420
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: apm
  name: sw-oap
  labels:
    app: oap
    operator.skywalking.apache.org/oap-server-name: sw
    operator.skywalking.apache.org/application: oapserver
    operator.skywalking.apache.org/component: deployment
  ownerReferences:
  - apiVersion: operator.skywalking.apache.org/v1alpha1
    kind: OAPServer
    name: sw
    uid: '1'
    controller: true
    blockOwnerDeletion: true
  annotations:
    operator.skywalking.apache.org/owned-fields: '{"apiVersion":{},"kind":{},"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}},"name":{},"namespace":{}},"spec":{"minReadySeconds":{},"replicas":{},"selector":{},"template":{"metadata":{"labels":{"app":{},"operator.skywalking.apache.org/application":{},"operator.skywalking.apache.org/component":{},"operator.skywalking.apache.org/oap-server-name":{}}},"spec":{"affinity":{},"containers":{"oap":{"env":{"JAVA_OPTS":{},"SKYWALKING_COLLECTOR_UID":{},"SW_CLUSTER":{},"SW_CLUSTER_K8S_LABEL":{},"SW_CLUSTER_K8S_NAMESPACE":{},"SW_HEALTH_CHECKER":{},"SW_TELEMETRY":{}},"image":{},"imagePullPolicy":{},"livenessProbe":{},"name":{},"ports":{"grpc":{"containerPort":{},"name":{},"protocol":{}},"http-monitoring":{"containerPort":{},"name":{},"protocol":{}},"rest":{"containerPort":{},"name":{},"protocol":{}}},"readinessProbe":{},"startupProbe":{}}},"serviceAccountName":{}}}}}'
spec:
  replicas: 1
  minReadySeconds: 5
  selector:
    matchLabels:
      app: oap
      operator.skywalking.apache.org/oap-server-name: sw
  template:
    metadata:
      labels:
        app: oap
        operator.skywalking.apache.org/oap-server-name: sw
        operator.skywalking.apache.org/application: oapserver
        operator.skywalking.apache.org/component: pod
    spec:
      serviceAccountName: sw-oap
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: oap
                  operator.skywalking.apache.org/oap-server-name: sw
      containers:
      - name: oap
        image: apache/skywalking-oap-server:9.7.0
        imagePullPolicy: IfNotPresent
        ports:
        - name: grpc
          containerPort: 11800
          protocol: TCP
        - name: rest
          containerPort: 12800
          protocol: TCP
        - name: http-monitoring
          containerPort: 1234
          protocol: TCP
        startupProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 10
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 60
        livenessProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 5
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 10
        readinessProbe:
          tcpSocket:
            port: 12800
          initialDelaySeconds: 5
          periodSeconds: 10
          timeoutSeconds: 1
          successThreshold: 1
          failureThreshold: 10
        env:
        - name: JAVA_OPTS
          value: -Xmx2048M
        - name: SW_CLUSTER
          value: kubernetes
        - name: SW_CLUSTER_K8S_NAMESPACE
          value: apm
        - name: SW_CLUSTER_K8S_LABEL
          value: app=oap,operator.skywalking.apache.org/oap-server-name=sw
        - name: SKYWALKING_COLLECTOR_UID
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.uid
        - name: SW_TELEMETRY
          value: prometheus
        - name: SW_HEALTH_CHECKER
          value: default
