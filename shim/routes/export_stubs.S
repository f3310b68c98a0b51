/* An exported symbol for each row of the table, in each version of its library. */
#include "assembly.inc"

    .set trivial_GETTER, 1
    .set trivial_LAST_ERROR, 1

.macro exported name, slot, family
    .balign STUB_SIZE
    .globl \name
    .type \name, @function
\name:
    .set hook, row * API_VERSION_COUNT + \slot
.ifdef trivial_\family
    getter_stub export_hooks, hook
.else
    stub export_hooks, hook, arch_enter_call
.endif
    .size \name, . - \name
.endm

/* A non-default version catches only callers linked against that very soname, and is
 * invisible to a program that probes with dlsym. */
.macro versioned name, slot, family, version
.ifnb \version
    exported stub_\slot\()_\name, \slot, \family
    .symver stub_\slot\()_\name, \name@\version
.endif
.endm

.macro export_row name, family, newer, older
.ifb \newer
    exported \name, 0, \family
.else
.ifc \older, unversioned
    exported \name, 0, \family
.else
    versioned \name, 0, \family, \newer
    versioned \name, 1, \family, \older
.endif
.endif
    .set row, row + 1
.endm

#define API(id, prefix, title, newer, older, ...) \
    .macro export_##id name, family; export_row \name, \family, newer, older; .endm;
#include "table/libraries.def"

private_function export_stubs
    .set row, 0
#define ROW(api, symbol, family, words, decoder, flags) export_##api symbol, family;
#include "table/rows.h"
end export_stubs
