#include "gpu/images.h"

#include "stack/modules.h"
#include "support/handle_map.h"
#include "support/process.h"

#include <elf.h>
#include <stdlib.h>

static const uint32_t WRAPPER_MAGIC = 0x466243b1, FAT_MAGIC = 0xba55ed50;

struct fat_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; /* in nvcc's wrapper, the address of the fat binary */
};

struct fat_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[3], architecture;
};
enum { FAT_PTX = 1, FAT_CUBIN = 2, MOST_ENTRIES = 64 };

static bool copy_if_mapped(void *to, uintptr_t from, size_t size) {
    if (!process_can_read(from) || !process_can_read(from + size - 1))
        return false;
    memcpy(to, (const void *)from, size);
    return true;
}

static void add_target(struct image_targets *targets, bool is_ptx, unsigned architecture) {
    size_t used = strlen(targets->text);
    snprintf(targets->text + used, sizeof targets->text - used, "%s%s_%u", used ? ", " : "",
             is_ptx ? "compute" : "sm", architecture);
    targets->has_ptx |= is_ptx;
    targets->machine_majors |= is_ptx ? 0 : (uint64_t)1 << architecture / 10 % 64;
    if (targets->oldest == 0 || (int)architecture < targets->oldest)
        targets->oldest = (int)architecture;
}

static void read_fat(struct image_targets *targets, uintptr_t at, struct fat_header header) {
    struct fat_entry entry;
    uintptr_t end = (at += header.header_size) + header.size;
    for (int i = 0; i < MOST_ENTRIES && at < end && copy_if_mapped(&entry, at, sizeof entry); i++) {
        if (entry.kind == FAT_PTX || entry.kind == FAT_CUBIN)
            add_target(targets, entry.kind == FAT_PTX, entry.architecture);
        at += entry.header_size + entry.size;
    }
}

static void read_cubin(struct image_targets *targets, uintptr_t at) {
    enum { FIRST_ABI_WITH_SECOND_BYTE = 8 };
    Elf64_Ehdr header;
    if (copy_if_mapped(&header, at, sizeof header))
        add_target(targets, false,
                   header.e_flags >>
                           (header.e_ident[EI_ABIVERSION] < FIRST_ABI_WITH_SECOND_BYTE ? 0 : 8) &
                       UINT8_MAX);
}

static void read_ptx(struct image_targets *targets, const char *text) {
    static const char directive[] = ".target sm_";
    const char *found = strstr(text, directive);
    if (found)
        add_target(targets, true, (unsigned)strtoul(found + strlen(directive), NULL, 10));
}

struct image_targets image_targets(const void *image) {
    struct image_targets targets = {0};
    struct fat_header header;
    uintptr_t at = (uintptr_t)image;
    if (!copy_if_mapped(&header, at, sizeof header) ||
        (header.magic == WRAPPER_MAGIC &&
         !copy_if_mapped(&header, at = header.size, sizeof header)))
        return targets;
    if (header.magic == FAT_MAGIC)
        read_fat(&targets, at, header);
    else if (memcmp(&header, ELFMAG, SELFMAG) == 0)
        read_cubin(&targets, at);
    else
        read_ptx(&targets, (const char *)at);
    return targets;
}

DETAIL_TABLE(library_images, "libraries of kernels");

void image_note_library(CUlibrary library, const void *image) {
    handle_map_set(&library_images, library, image);
}

const void *image_of_library(CUlibrary library) {
    const void *image = handle_map_get(&library_images, library);
    return image && module_at((uintptr_t)image) ? image : NULL;
}
