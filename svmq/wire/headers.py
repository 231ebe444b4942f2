"""Headers that the client and the API agree on."""

# This names a local file in place of a body. A command's own API has the user's rights, and reads it there.
LOCAL_PATH_HEADER = "x-svmq-path"
# The client names its release in each request, and the service names its own in each answer.
RELEASE_HEADER = "x-svmq-release"
