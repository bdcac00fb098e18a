kinds:
  oapserver:
    clusterReadNamespaces: [oap-mesh]
  skywalking:
    enabled: true
