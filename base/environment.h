/* What the environment says about this process. */
#pragma once

/* Like getenv, which some programs replace. */
const char *process_variable(const char *name);

/* The rank that a launcher gave this process, or -1. */
int process_rank(void);
