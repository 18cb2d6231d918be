# With a name, every checkout of the project shares one set.
name: reminders
sources: [base, resources]
