/* The folder in which `cudatrace run` collects reports. Empty files in it, the stamps, tell what a
 * report cannot: making one takes no descriptor and no room on the disk. */
#pragma once

#include "base/paths.h"

/* Names the folder even to a process that was given other options. */
#define RUN_FOLDER_VARIABLE "CUDATRACE_FOLDER"

/* PID.START+INSTANCE.RANK.PROGRAM@HOST.started: that process has used CUDA, and has saved no report
 * yet. INSTANCE is that of base/instance.h. */
#define STARTED_STAMP ".started"
/* FIRST-END.ranks: these ranks, without END, owe no report unless they have such a stamp. */
#define RANKS_STAMP ".ranks"

/* The value for `json=` that puts each process's report in the folder. False if it is too long. */
bool run_folder_pattern(const char *folder, char pattern[PATH_SIZE]);

/* Sets errno on failure. A stamp that is there already is no failure. */
bool make_stamp(const char *path);
