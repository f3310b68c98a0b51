#include "support/dynamic.h"

bool object_contains(const struct dl_phdr_info *object, uintptr_t address) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD &&
            address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

/* The loader relocates some entries in place and leaves others. */
static const void *address_in(const struct dl_phdr_info *object, uintptr_t value) {
    bool needs_base = value && !object_contains(object, value);
    return (const void *)(needs_base ? value + object->dlpi_addr : value);
}

/* GNU's tags are large numbers, so they get places after the standard ones. */
enum { GNU_HASH_SLOT = DT_NUM + DT_VERSIONTAGNUM, SLOT_COUNT };

static size_t slot_of(size_t tag) {
    if (DT_VERSIONTAGIDX(tag) < DT_VERSIONTAGNUM)
        return DT_NUM + DT_VERSIONTAGIDX(tag);
    return tag == DT_GNU_HASH ? GNU_HASH_SLOT : tag < DT_NUM ? tag : DT_NULL;
}

bool dynamic_read(const struct dl_phdr_info *object, struct dynamic *dynamic) {
    const ElfW(Dyn) *entries = NULL;
    uintptr_t values[SLOT_COUNT] = {0};
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entries = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++)
        values[slot_of((size_t)entry->d_tag)] = entry->d_un.d_val;
    *dynamic = (struct dynamic){
        .base = object->dlpi_addr,
        .entries = entries,
        .strings = address_in(object, values[DT_STRTAB]),
        .strings_size = values[DT_STRSZ],
        .symbols = address_in(object, values[DT_SYMTAB]),
        .gnu_hash = address_in(object, values[GNU_HASH_SLOT]),
        .old_hash = address_in(object, values[DT_HASH]),
        .versions = address_in(object, values[slot_of(DT_VERSYM)]),
        .defined_versions = address_in(object, values[slot_of(DT_VERDEF)]),
    };
    if (!dynamic->strings || !dynamic->symbols)
        return false;
    dynamic->soname = values[DT_SONAME] ? dynamic->strings + values[DT_SONAME] : NULL;
    return true;
}

static const void *after(const void *record, size_t offset) {
    return offset ? (const char *)record + offset : NULL;
}

static bool has_version(const struct dynamic *dynamic, uint32_t symbol, const char *version) {
    enum { INDEX_BITS = 0x7fff };
    if (!dynamic->versions)
        return false;
    for (const ElfW(Verdef) *defined = dynamic->defined_versions; defined;
         defined = after(defined, defined->vd_next)) {
        const ElfW(Verdaux) *name = after(defined, defined->vd_aux);
        if (name && defined->vd_ndx == (dynamic->versions[symbol] & INDEX_BITS))
            return strcmp(dynamic->strings + name->vda_name, version) == 0;
    }
    return false;
}

static void *function_at(const struct dynamic *dynamic, uint32_t index, const char *name,
                         const char *version) {
    const ElfW(Sym) *symbol = &dynamic->symbols[index];
    bool matches = symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                   strcmp(dynamic->strings + symbol->st_name, name) == 0 &&
                   (!version || has_version(dynamic, index, version));
    return matches ? (void *)(dynamic->base + symbol->st_value) : NULL;
}

static void *find_by_gnu_hash(const struct dynamic *dynamic, const char *name,
                              const char *version) {
    uint32_t bucket_count = dynamic->gnu_hash[0], first_hashed = dynamic->gnu_hash[1];
    const uint32_t *buckets =
        dynamic->gnu_hash + 4 + dynamic->gnu_hash[2] * sizeof(ElfW(Addr)) / sizeof(uint32_t);
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (bool last = index == 0; !last; index++) {
        void *function = function_at(dynamic, index, name, version);
        if (function)
            return function;
        last = buckets[bucket_count + index - first_hashed] & 1;
    }
    return NULL;
}

static void *find_by_old_hash(const struct dynamic *dynamic, const char *name,
                              const char *version) {
    uint32_t bucket_count = dynamic->old_hash[0], hash = 0;
    const uint32_t *buckets = dynamic->old_hash + 2;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    void *function = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && !function;
         index = buckets[bucket_count + index])
        function = function_at(dynamic, index, name, version);
    return function;
}

void *dynamic_function(const struct dynamic *dynamic, const char *name, const char *version) {
    if (dynamic->gnu_hash)
        return find_by_gnu_hash(dynamic, name, version);
    return dynamic->old_hash ? find_by_old_hash(dynamic, name, version) : NULL;
}

bool dynamic_needs(const struct dynamic *dynamic, const char *soname) {
    for (const ElfW(Dyn) *entry = dynamic->entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && same_text(dynamic->strings + entry->d_un.d_val, soname))
            return true;
    return false;
}

bool dynamic_imports(const struct dynamic *dynamic, const char *name) {
    /* Imports precede the symbols that the GNU table hashes, if it hashes any. Searching all
     * the names would be slow in a large library. */
    size_t count = dynamic->gnu_hash ? dynamic->gnu_hash[1] : 0;
    if (count <= 1)
        return memmem(dynamic->strings, dynamic->strings_size, name, strlen(name) + 1) != NULL;
    for (size_t i = 1; i < count; i++)
        if (strcmp(dynamic->strings + dynamic->symbols[i].st_name, name) == 0)
            return true;
    return false;
}
