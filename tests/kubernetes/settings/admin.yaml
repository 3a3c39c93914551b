current-context: admin
contexts:
  - name: admin
    context: { cluster: node, user: admin }
clusters:
  - name: node
    cluster: { server: "https://127.0.0.1:6443", certificate-authority: identity.crt }
users:
  - name: admin
    user: { client-certificate: identity.crt, client-key: identity.key }
