/* Written by `make python-layouts` from CPython's headers, for 64-bit release builds. */
#pragma once

#include "stack/python_reader.h"

/* clang-format off */
static const struct python_layout python_layouts[] = {
    {.minor = 9, .next_thread = 8, .first_thread = 8, .pthread = 176, .top_frame = 24,
     .previous = 24, .code = 32, .instruction = 104, .instruction_scale = 1, .file_name = 104,
     .function_name = 112, .first_line = 40, .line_table = 120, .bytes_length = 16,
     .bytes_data = 32, .text_length = 16, .text_state = 32, .kind_bit = 2, .compact_bit = 5,
     .ascii_bit = 6, .ascii_data = 48, .wide_data = 72},
    {.minor = 10, .next_thread = 8, .first_thread = 8, .pthread = 176, .top_frame = 24,
     .previous = 24, .code = 32, .instruction = 96, .instruction_scale = 2, .file_name = 104,
     .function_name = 112, .first_line = 40, .line_table = 120, .bytes_length = 16,
     .bytes_data = 32, .text_length = 16, .text_state = 32, .kind_bit = 2, .compact_bit = 5,
     .ascii_bit = 6, .ascii_data = 48, .wide_data = 72},
    {.minor = 11, .next_thread = 8, .kernel_id = 160, .c_frame = 56, .top_frame = 8,
     .previous = 48, .code = 32, .instruction = 56, .is_entry = 68, .file_name = 112,
     .function_name = 120, .first_line = 72, .line_table = 136, .bytecode = 184,
     .bytes_length = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, .kind_bit = 2,
     .compact_bit = 5, .ascii_bit = 6, .ascii_data = 48, .wide_data = 72},
    {.minor = 12, .next_thread = 8, .kernel_id = 144, .c_frame = 56, .top_frame = 0, .previous = 8,
     .code = 0, .instruction = 56, .owner = 70, .first_internal_owner = 3, .file_name = 112,
     .function_name = 120, .first_line = 68, .line_table = 136, .serial = 92, .bytecode = 192,
     .bytes_length = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, .kind_bit = 2,
     .compact_bit = 5, .ascii_bit = 6, .ascii_data = 40, .wide_data = 56},
    {.minor = 13, .next_thread = 8, .kernel_id = 160, .top_frame = 72, .previous = 8, .code = 0,
     .instruction = 56, .owner = 70, .first_internal_owner = 3, .file_name = 112,
     .function_name = 120, .first_line = 68, .line_table = 136, .serial = 92, .bytecode = 200,
     .bytes_length = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, .kind_bit = 2,
     .compact_bit = 5, .ascii_bit = 6, .ascii_data = 40, .wide_data = 56},
    {.minor = 14, .next_thread = 8, .kernel_id = 160, .top_frame = 72, .previous = 8, .code = 0,
     .instruction = 56, .owner = 74, .first_internal_owner = 3, .file_name = 112,
     .function_name = 120, .first_line = 68, .line_table = 136, .serial = 92, .bytecode = 208,
     .bytes_length = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, .kind_bit = 2,
     .compact_bit = 5, .ascii_bit = 6, .ascii_data = 40, .wide_data = 56},
    {.minor = 14, .next_thread = 8, .kernel_id = 160, .top_frame = 72, .previous = 8, .code = 0,
     .instruction = 56, .owner = 78, .first_internal_owner = 3, .file_name = 128,
     .function_name = 136, .first_line = 84, .line_table = 152, .serial = 108,
     .free_threaded = 1, .copies = 224, .first_copy = 8, .copy_index = 72, .bytes_length = 32,
     .bytes_data = 48, .text_length = 32, .text_state = 48, .kind_bit = 8, .compact_bit = 11,
     .ascii_bit = 12, .ascii_data = 56, .wide_data = 72},
};
