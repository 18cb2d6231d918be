# A stand-in for your controller: kubectl, printing every Reminder as it changes.
FROM registry.k8s.io/kubectl:v1.34.0
ENTRYPOINT ["kubectl", "get", "reminders", "--watch", "--output=custom-columns=NAME:.metadata.name,TEXT:.spec.text"]
