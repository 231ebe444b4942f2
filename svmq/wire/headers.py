"""Headers that the client and the API agree on."""

# Sent in place of an upload's body, with the path of a local file. Only the in-process API accepts it: that
# API runs with the user's own permissions, so it can read the file directly.
LOCAL_PATH_HEADER = "x-svmq-path"
# Only that API accepts this too. It names the command's own worker, which is to run the job.
WORKER_HEADER = "x-svmq-worker"
# These go with a file that is sent together with its job.
SPEC_HEADER, FOOTER_HEADER = "x-svmq-spec", "x-svmq-footer-bytes"
# The client names its release in each request, and the service names its own in each answer.
RELEASE_HEADER = "x-svmq-release"
