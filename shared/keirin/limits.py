"""The stated limits. docs/api.md lists them."""

UPLOAD_BYTES = 4 * 2**30  # a table and a test table of the largest size that is read
JSON_BYTES = 64 * 2**20
JSON_DEPTH = 32
JSON_CONTAINERS = 2_000_000  # lists and objects
JSON_VALUES = 2_000_000  # of a body that holds no rows
COLUMNS = 60_000  # room for every gene
MODEL_BYTES = 4 * 2**30
MANIFEST_BYTES = 16 * 2**20
DEFINITIONS = 10_000
EPOCHS = 100_000
PARAMETERS = 250_000_000
PREDICTION_ROWS = 200_000
PROBABILITIES = 20_000_000  # rows times classes, in one request
PREDICTION_SECONDS = 120  # that a request waits for its answer
EXPLAINED_ROWS = 10_000  # in one request
FILES_PER_REQUEST = 500  # each is an open file while the request lasts
# Under way in one API process: for an owner, and for all of them.
EVENT_STREAMS, ALL_EVENT_STREAMS = 48, 256
REQUESTS, ALL_REQUESTS = 256, 640
IDLE_SECONDS = 60  # for which a client may stall in the middle of a request or an answer
SHARDS = 256
DEVICES = 16
CONTENT_BYTES = 4096  # of a file or a text cell: no model sees what follows
SOUND_SECONDS = 30  # of a sound, likewise
ATTACHED_BYTES = 2 * 2**30  # of the files that a table's cells name
LABELS = 1000  # of a multi-label task
CANDIDATES = 100_000  # that a filter scores
CHILD_JOBS = 64
CODE_BYTES = 512 * 2**20  # a script's folder, or a function with the data that it refers to
CODE_FILES = 10_000
REPORTED_FIGURES = 100  # by an epoch of a user's own code
