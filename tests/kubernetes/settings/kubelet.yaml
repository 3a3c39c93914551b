apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
tlsCertFile: identity.crt
tlsPrivateKeyFile: identity.key
authentication:
  x509:
    clientCAFile: identity.crt
volumePluginDir: /run/plugins
# The node is a guest of a machine that it must not change, and whose disk may be nearly full.
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
