/* An ELF file in memory. Any of its bytes may be wrong, and none need be aligned. */
#pragma once

#include "base/common.h"

#include <elf.h>

#define UNALIGNED __attribute__((aligned(1)))
typedef Elf64_Ehdr UNALIGNED elf_header;
typedef Elf64_Shdr UNALIGNED elf_section;
typedef Elf64_Sym UNALIGNED elf_symbol;

struct bytes {
    const char *start; /* NULL if there are none */
    size_t size;
};

struct elf {
    struct bytes file;
    const elf_header *header; /* NULL if the file is too short for one */
    const elf_section *sections;
    size_t section_count; /* 0 if their table is not all there */
};

/* NULL unless all of it is in the file. */
const void *elf_part(struct bytes file, size_t offset, size_t size);

struct elf elf_of(struct bytes file);

/* Each of these takes NULL, and gives NULL, no bytes or "" for what the file lacks. */
const elf_section *elf_section_at(const struct elf *elf, size_t index);
const elf_section *elf_section_named(const struct elf *elf, const char *name);
struct bytes elf_contents(const struct elf *elf, const elf_section *section);
const char *elf_string(const struct elf *elf, const elf_section *table, size_t offset);

struct elf_symbols {
    const elf_symbol *items;
    size_t count;
    const elf_section *names;
};
struct elf_symbols elf_symbols_of(const struct elf *elf);
