/* Files that are read whole. */
#pragma once

#define UTF8_MARK "\xef\xbb\xbf"

/* The caller frees the text, which has no byte-order mark. NULL after an error. */
char *read_text_file(const char *path, unsigned most_mebibytes);
