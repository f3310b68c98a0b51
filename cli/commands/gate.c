#include "report/gate.h"
#include "commands/commands.h"
#include "report/summary.h"

int gate_status(struct arena *arena, const struct report *report, int exitcode) {
    struct text reason = {.arena = arena, .data = ""};
    if (exitcode == 0 || passes_gate(report))
        return 0;
    explain_gate(&reason, report);
    fputs(reason.data, stderr);
    return exitcode;
}
