#include "stack/elf_file.h"

const void *elf_part(struct bytes file, size_t offset, size_t size) {
    return file.start && offset <= file.size && size <= file.size - offset ? file.start + offset
                                                                           : NULL;
}

struct elf elf_of(struct bytes file) {
    struct elf elf = {file, .header = elf_part(file, 0, sizeof *elf.header)};
    if (elf.header && elf.header->e_shoff)
        elf.sections = elf_part(file, elf.header->e_shoff, sizeof *elf.sections);
    if (!elf.sections)
        return elf;
    /* A count that is too large for the header is in the first section. */
    size_t count = elf.header->e_shnum ? elf.header->e_shnum : elf.sections->sh_size;
    if (count <= (file.size - elf.header->e_shoff) / sizeof *elf.sections)
        elf.section_count = count;
    return elf;
}

const elf_section *elf_section_at(const struct elf *elf, size_t index) {
    return index < elf->section_count ? &elf->sections[index] : NULL;
}

struct bytes elf_contents(const struct elf *elf, const elf_section *section) {
    const char *start = section ? elf_part(elf->file, section->sh_offset, section->sh_size) : NULL;
    return (struct bytes){start, start ? section->sh_size : 0};
}

const char *elf_string(const struct elf *elf, const elf_section *table, size_t offset) {
    struct bytes strings = elf_contents(elf, table);
    return offset < strings.size && !strings.start[strings.size - 1] ? strings.start + offset : "";
}

const elf_section *elf_section_named(const struct elf *elf, const char *name) {
    for (size_t i = 0; i < elf->section_count; i++) {
        const elf_section *names = elf_section_at(elf, elf->header->e_shstrndx);
        if (strcmp(elf_string(elf, names, elf->sections[i].sh_name), name) == 0)
            return &elf->sections[i];
    }
    return NULL;
}

struct elf_symbols elf_symbols_of(const struct elf *elf) {
    const elf_section *table = elf_section_named(elf, ".symtab");
    struct bytes rows = elf_contents(elf, table);
    return (struct elf_symbols){(const elf_symbol *)rows.start, rows.size / sizeof(elf_symbol),
                                table ? elf_section_at(elf, table->sh_link) : NULL};
}
