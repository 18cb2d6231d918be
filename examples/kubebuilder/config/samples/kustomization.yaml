resources:
  - webapp_v1_guestbook.yaml
