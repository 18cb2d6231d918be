apiVersion: skaffold.example.com/v1
kind: Reminder
metadata:
  name: plants
  namespace: reminders
spec:
  text: Water the plants
