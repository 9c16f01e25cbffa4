/* Files that are read whole. */
#pragma once

/* The caller frees the text, which has no byte-order mark. NULL after an error. */
char *read_text_file(const char *path, unsigned most_mebibytes);
