apiVersion: v1
kind: Service
metadata: {name: scintra-dicom}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local      # so that the node sees each caller's own address
  loadBalancerSourceRanges: [192.0.2.0/24]
  ports: [{name: dicom, port: 11112, targetPort: dicom}]
---
apiVersion: v1
kind: Service
metadata: {name: scintra-console}
spec:
  ports: [{name: console, port: 8080, targetPort: console}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: scintra}
spec:
  tls: [{hosts: [scintra.example.org], secretName: scintra-tls}]
  rules:
    - host: scintra.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: scintra-console, port: {name: console}}}
