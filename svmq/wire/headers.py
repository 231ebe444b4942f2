"""Headers that the client and the API agree on."""

# In place of a body: the file that a command's own API, which has the user's rights, reads where it lies.
LOCAL_PATH_HEADER = "x-svmq-path"
# The client names its release in each request, and the service names its own in each answer.
RELEASE_HEADER = "x-svmq-release"
