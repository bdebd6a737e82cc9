"""Hard limits, each well above what cameras and archives send."""

OBJECT_BYTES = 2 * 1024**3  # checked as received, and again after decompression
FRAMES = 100_000
ELEMENTS = 1_000_000  # attributes, with a sequence item counted as several
NESTING = 32  # sequences within sequences
PDU_BYTES = 1024**2
MESSAGE_BYTES = 32 * 1024**2  # any DIMSE message but a C-STORE
UPLOAD_BYTES = 512 * 1024**2  # a file for the console's rule tester
OUTPUTS_PER_RULE = 1000  # fractions times replicates
CONFIG_BYTES = 1024**2
CONFIG_VALUES = 100_000  # once YAML aliases are expanded
JOB_SECONDS = 3600
JOB_SECONDS_WHILE_OTHERS_WAIT = 60  # after this, a job no longer holds up small ones
VOXELS = 512**3  # in one reconstruction
VIEW_COLUMNS = 1024
OSEM_ITERATIONS = 1000
POST_FILTER_MM = 100
