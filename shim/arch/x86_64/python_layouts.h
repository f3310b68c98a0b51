/* Byte offsets in CPython's structures, for 64-bit release builds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { ABSENT = -1 };
enum { FIRST_INTERNAL_OWNER = 3, TAG_BITS = 3 };
enum { PYTHON_INSTRUCTION_POINTER = 56 };
enum { CODE_FROM_3_12 = 0, PREVIOUS_FROM_3_12 = 8 }; /* in a frame */
enum { FROM_FIRST_LINE_TO_SERIAL = 24 };             /* in a code object, from 3.12 */

static const struct python_layout {
    int minor;
    bool free_threaded;
    /* From the thread state, through a C frame in some versions, to the top frame. */
    int top_frame, through_c_frame;
    int previous, code, owner, is_entry;
    /* An index times a scale; or, with no scale, a pointer into the code object's bytecode. */
    int instruction, instruction_scale, bytecode;
    int file_name, function_name, first_line, line_table;
    /* A bytes object has its length and its data at the first two of these. */
    int text_length, text_state, state_kind_bit, ascii_data, wide_data;
} python_layouts[] = {
    {9,      false, 24,  ABSENT, 24,  32, ABSENT, ABSENT, 104, 1,
     ABSENT, 104,   112, 40,     120, 16, 32,     2,      48,  72},
    {10,     false, 24,  ABSENT, 24,  32, ABSENT, ABSENT, 96, 2,
     ABSENT, 104,   112, 40,     120, 16, 32,     2,      48, 72},
    {11, false, 56, 8, 48, 32, ABSENT, 68, 56, 0, 184, 112, 120, 72, 136, 16, 32, 2, 48, 72},
    {12, false, 56, 0, 8, 0, 70, ABSENT, ABSENT, 0, ABSENT, 112, 120, 68, 136, 16, 32, 2, 40, 56},
    {13,     false, 72,  ABSENT, 8,   0,  70, ABSENT, ABSENT, 0,
     ABSENT, 112,   120, 68,     136, 16, 32, 2,      40,     56},
    {14,     false, 72,  ABSENT, 8,   0,  74, ABSENT, ABSENT, 0,
     ABSENT, 112,   120, 68,     136, 16, 32, 2,      40,     56},
    {14,     true, 72,  ABSENT, 8,   0,  78, ABSENT, ABSENT, 0,
     ABSENT, 128,  136, 84,     152, 32, 48, 8,      56,     72},
};

/* What it takes besides to read a thread from outside: a row for each of those above. */
static const struct python_thread_layout {
    int first_thread;       /* in the interpreter */
    int pthread, kernel_id; /* in the thread state */
    /* In the code object: its bytecode, or else each thread's copy, by an index in the frame. */
    int bytecode, copies, copy_index;
} python_thread_layouts[] = {
    {8, 176, ABSENT, ABSENT, ABSENT, ABSENT}, {8, 176, ABSENT, ABSENT, ABSENT, ABSENT},
    {ABSENT, 152, 160, 184, ABSENT, ABSENT},  {ABSENT, 136, 144, 192, ABSENT, ABSENT},
    {ABSENT, 152, 160, 200, ABSENT, ABSENT},  {ABSENT, 152, 160, 208, ABSENT, ABSENT},
    {ABSENT, 152, 160, ABSENT, 224, 72},
};
_Static_assert(sizeof python_thread_layouts / sizeof *python_thread_layouts ==
                   sizeof python_layouts / sizeof *python_layouts,
               "each version needs both rows");

enum {
    PYTHON_NEXT_THREAD = 8,
    PTHREAD_ID_OFFSET = 720, /* in glibc's thread descriptor */
    /* Enough for all that is read of each, in any version. */
    PYTHON_FRAME_BYTES = 112,
    PYTHON_CODE_BYTES = 160,
    PYTHON_TEXT_HEADER_BYTES = 56,
};
