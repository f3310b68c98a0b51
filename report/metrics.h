/* One process's figures in Prometheus' text format, for node_exporter's textfile collector. */
#pragma once

#include "base/text.h"
#include "report/report.h"

void report_write_metrics(struct text *out, const struct report *report);
