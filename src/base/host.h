/* The name under which this machine appears in records, metrics and rows. */
#pragma once

const char *host_name();
/* For --host. False after an error. */
bool set_host_name(const char *name);
