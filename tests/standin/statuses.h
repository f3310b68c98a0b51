#pragma once

/* NULL for a number that is no status. */
const char *status_name_of_driver(int status);
const char *status_name_of_runtime(int status);

const char *status_text(int status);
