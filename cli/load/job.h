/* Judgements that need the whole job's reports. Summarise the report after these. */
#pragma once

#include "load/stamps.h"

/* Notes the ranks that should have reported and did not, in place of any earlier such note. */
void note_missing_ranks(struct arena *arena, struct report *report, rank_ranges excused);

/* A pool ends its workers by SIGTERM. That is no failure if the job or their parent ended well. */
void dismiss_workers(struct report *report, bool job_ended_well);
