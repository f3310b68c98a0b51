#include "report/schema.h"

/* Released names and types never change. New fields may be added. */

#define AS(json_name, type, member, shape) \
    {json_name, FIELD_##type, false, offsetof(ROW, member), shape}
#define TEXT(member) AS(#member, TEXT, member, NULL)
#define INTEGER(member) AS(#member, INTEGER, member, NULL)
#define FLAG(member) AS(#member, FLAG, member, NULL)
#define OBJECT(member, shape) AS(#member, OBJECT, member, &(shape))
#define OBJECTS(member, shape) AS(#member, OBJECTS, member, &(shape))
#define LOCATION AS("", FLATTENED, at, &location)
#define PROCESSES {"processes", FIELD_INTEGERS, true, offsetof(ROW, processes), NULL}
#define SHAPE(name, ...)                                       \
    static const struct field name##_fields[] = {__VA_ARGS__}; \
    static const struct shape name = {sizeof(ROW), LENGTH(name##_fields), name##_fields}

#define ROW struct frame
SHAPE(frame, TEXT(function), TEXT(file), INTEGER(line), TEXT(module), INTEGER(offset),
      FLAG(inlined), FLAG(user));
#undef ROW

#define ROW struct location
SHAPE(location, OBJECT(site, frame), OBJECTS(stack, frame));
#undef ROW

#define ROW struct related_row
SHAPE(related, TEXT(role), TEXT(via), INTEGER(bytes), INTEGER(count), LOCATION);
#undef ROW

#define ROW struct leak_row
SHAPE(leak, TEXT(kind), INTEGER(bytes), INTEGER(count), INTEGER(device), TEXT(until), TEXT(owner),
      TEXT(via), TEXT(holder), TEXT(call), PROCESSES, LOCATION);
#undef ROW

#define ROW struct shortage_row
SHAPE(shortage, INTEGER(device), INTEGER(requested_bytes), INTEGER(free_bytes),
      INTEGER(total_bytes), INTEGER(held_bytes), INTEGER(pool_reserve_bytes),
      INTEGER(unexplained_bytes));
#undef ROW

#define ROW struct error_row
SHAPE(error, TEXT(call), INTEGER(code), TEXT(name), INTEGER(count), FLAG(first), INTEGER(time_ns),
      TEXT(message), TEXT(cause), TEXT(explanation), TEXT(via), TEXT(kernel),
      OBJECT(out_of_memory, shortage), INTEGER(retries_succeeded), PROCESSES,
      OBJECTS(related, related), LOCATION);
#undef ROW

#define ROW struct launch_row
SHAPE(launch, TEXT(kernel), TEXT(stream), INTEGER(count), LOCATION);
#undef ROW

#define ROW struct fault_row
SHAPE(fault, INTEGER(code), TEXT(name), INTEGER(count), INTEGER(device), INTEGER(time_ns),
      TEXT(seen_by), TEXT(message), TEXT(kernel), FLAG(certain), OBJECTS(suspects, launch),
      INTEGER(suspects_omitted), PROCESSES, OBJECTS(related, related), LOCATION);
#undef ROW

#define ROW struct call_row
SHAPE(call, TEXT(name), INTEGER(count), INTEGER(host_ns));
#undef ROW

#define ROW struct work_row
#define GPU_TIME \
    INTEGER(captured), INTEGER(timed), INTEGER(unmeasured), INTEGER(gpu_ns), FLAG(estimated)
#define LAUNCHES AS("launches", INTEGER, count, NULL)
SHAPE(kernel, TEXT(name), LAUNCHES, GPU_TIME, LOCATION);
SHAPE(graph, LAUNCHES, GPU_TIME, LOCATION);
SHAPE(copy, AS("direction", TEXT, name, NULL), INTEGER(count), INTEGER(bytes), GPU_TIME,
      INTEGER(bytes_per_second));
SHAPE(fill, INTEGER(count), INTEGER(bytes), GPU_TIME, INTEGER(bytes_per_second));
#undef ROW

#define ROW struct kind_row
SHAPE(kind, TEXT(kind), INTEGER(live_bytes), INTEGER(peak_bytes));
#undef ROW

#define ROW struct holder_row
SHAPE(holder, TEXT(name), INTEGER(live_bytes), INTEGER(peak_bytes), INTEGER(bytes_at_device_peak),
      AS("history", INTEGERS, history, NULL));
#undef ROW

#define ROW struct context_row
SHAPE(context, TEXT(call), INTEGER(thread), LOCATION);
#undef ROW

#define ROW struct device_row
SHAPE(device, INTEGER(index), TEXT(name), TEXT(uuid), INTEGER(total_bytes), INTEGER(live_bytes),
      INTEGER(peak_bytes), INTEGER(peak_time_ns), INTEGER(used_bytes), INTEGER(unexplained_bytes),
      PROCESSES, OBJECTS(kinds, kind), OBJECTS(holders, holder), OBJECTS(at_peak, leak),
      INTEGER(at_peak_omitted_bytes), OBJECT(first_context, context));
#undef ROW

#define ROW struct growth_row
SHAPE(growth, TEXT(kind), INTEGER(bytes), INTEGER(count), INTEGER(per_minute), INTEGER(device),
      TEXT(owner), TEXT(via), PROCESSES, LOCATION);
#undef ROW

#define ROW struct finding_row
SHAPE(finding, TEXT(rule), TEXT(call), INTEGER(count), INTEGER(host_ns), TEXT(remedy), PROCESSES,
      LOCATION);
#undef ROW

#define ROW struct thread_row
SHAPE(thread, INTEGER(thread), TEXT(call), INTEGER(inside_ns), PROCESSES);
#undef ROW

#define ROW struct suppression_row
SHAPE(suppression, TEXT(type), TEXT(pattern), INTEGER(count), INTEGER(bytes));
#undef ROW

#define ROW struct note_row
SHAPE(note, TEXT(kind), TEXT(text), PROCESSES);
#undef ROW

#define ROW struct process_row
SHAPE(process, TEXT(program), TEXT(host), INTEGER(pid), INTEGER(rank), INTEGER(duration_ns),
      INTEGER(first_call_unix_us), TEXT(ending), INTEGER(exit_status), INTEGER(signal),
      TEXT(verdict), INTEGER(errors), INTEGER(faults), INTEGER(leaked_bytes),
      INTEGER(leaked_blocks), INTEGER(leaked_handles), INTEGER(peak_bytes), INTEGER(gpu_ns),
      INTEGER(first_error_ns));
#undef ROW

#define ROW struct report
static const struct field report_fields[] = {
    TEXT(format),
    INTEGER(version),
    TEXT(run), /* near the start, where output_file.c looks for it */
    TEXT(tool_version),
    TEXT(verdict),
    OBJECT(process, process),
    {"processes", FIELD_OBJECTS, true, offsetof(ROW, processes), &process},
    AS("routes", TEXTS, routes, NULL),
    OBJECTS(notes, note),
    OBJECTS(faults, fault),
    OBJECTS(errors, error),
    OBJECTS(probes, error),
    OBJECTS(leaks, leak),
    OBJECTS(kept, leak),
    OBJECTS(growth, growth),
    OBJECTS(findings, finding),
    OBJECTS(suppressed, suppression),
    INTEGER(history_spacing_ns),
    OBJECTS(devices, device),
    OBJECTS(kernels, kernel),
    OBJECTS(copies, copy),
    OBJECTS(memsets, fill),
    OBJECTS(graphs, graph),
    OBJECTS(calls, call),
    OBJECTS(threads, thread),
    OBJECTS(last_launches, launch),
};
const struct shape report_shape = {sizeof(ROW), LENGTH(report_fields), report_fields};
