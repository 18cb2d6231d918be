# An operator in kubebuilder's layout. From this folder:
#
#   devapply watch config/default config/samples
#
# The sample waits for the manager. Save any file under config/ and what uses it is rendered again.
name: kubebuilder-example
