#include "lib/symbols/convert.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/symbols/code.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwfl, dwfl_end)

static Error *malformed(const char *why)
{
    return error_new(ERROR_BAD_DATA, "it is a malformed ELF file: %s", why ?: "no reason given");
}

static Error *open_elf(int fd, Elf **ret)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!elf)
        return malformed(elf_errmsg(-1));
    GElf_Ehdr header;
    if (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header))
        return error_new(ERROR_BAD_DATA, "it is not an ELF file");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return error_new(ERROR_BAD_DATA, "it is not for x86-64 or arm64");
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return error_new(ERROR_BAD_DATA, "it is neither a program nor a shared library");
    *ret = g_steal_pointer(&elf);
    return NULL;
}

static char *read_build_id(Elf *elf)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? text_hex(bytes, size) : g_strdup("");
}

static bool is_same_build(Elf *elf, Elf *debug)
{
    g_autofree char *id = read_build_id(elf);
    g_autofree char *debug_id = read_build_id(debug);
    if (*id)
        return strcmp(id, debug_id) == 0;
    GElf_Word checksum;
    size_t size;
    const char *content = elf_rawfile(debug, &size);
    return dwelf_elf_gnu_debuglink(elf, &checksum) && content &&
           crc32_z(0, (const Bytef *)content, size) == checksum;
}

Error *code_open_files(int elf_fd, int debug_fd, Elf **ret_elf, Elf **ret_debug)
{
    TRY(open_elf(elf_fd, ret_elf));
    if (debug_fd < 0)
        return NULL;
    TRY(error_wrap(open_elf(debug_fd, ret_debug), "its debug file"));
    if (!is_same_build(*ret_elf, *ret_debug))
        return error_new(ERROR_CONFLICT, "its debug file is from another build");
    return NULL;
}

bool code_has_lines(Elf *elf)
{
    GElf_Shdr header;
    return code_find_section(elf, ".debug_line", &header) ||
           code_find_section(elf, ".zdebug_line", &header);
}

static Error *read_segments(Code *code)
{
    GElf_Phdr header;
    for (int i = 0; code->segment_count < CODE_MAX_SEGMENTS && gelf_getphdr(code->elf, i, &header);
         i++) {
        if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) || header.p_offset >= UINT32_MAX)
            continue;
        code->segments[code->segment_count++] = (CodeSegment){
            header.p_offset, MIN(header.p_filesz, UINT32_MAX - header.p_offset), header.p_vaddr};
    }
    return code->segment_count ? NULL : malformed("it has no executable segment");
}

/* libdwfl also asks for the file that several debug files share, which holds no symbols. */
static int hand_over_debug_file(Dwfl_Module *module, void **user_data, const char *name,
                                Dwarf_Addr base, const char *path, const char *link,
                                GElf_Word checksum, char **ret_path)
{
    return g_steal_fd(*user_data);
}

static void describe(const Code *code, TableWriter *table)
{
    g_autofree char *build_id = read_build_id(code->elf);
    table->header.build_id = table_add_text(table, build_id);
    const char *link = dwelf_elf_gnu_debuglink(code->elf, &(GElf_Word){0});
    table->header.debug_link = table_add_text(table, link ?: "");
    GElf_Shdr header;
    table->header.has_all_symbols = code_find_section(code->elf, ".symtab", &header) ||
                                    code_find_section(code->debug, ".symtab", &header);
    table->header.has_lines = code_has_lines(code->elf) || code_has_lines(code->debug);
}

Error *convert_elf(int elf_fd, int debug_fd, int table_fd)
{
    g_autoptr(Elf) elf = NULL;
    g_autoptr(Elf) debug = NULL;
    TRY(code_open_files(elf_fd, debug_fd, &elf, &debug));
    g_autoptr(TableWriter) table = table_new();
    Code code = {.elf = elf, .debug = debug};
    code.machine = gelf_getehdr(elf, &(GElf_Ehdr){0})->e_machine;
    TRY(read_segments(&code));
    describe(&code, table);

    /* libdwfl finds the best symbols: .symtab, else .dynsym with MiniDebugInfo. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = hand_over_debug_file};
    g_autoptr(Dwfl) session = dwfl_begin(&callbacks);
    AUTO_FD elf_copy = dup(elf_fd);
    AUTO_FD debug_copy = debug ? dup(debug_fd) : -1;
    if (!session || elf_copy < 0)
        return error_errno("reading it");
    code.module = dwfl_report_elf(session, "", "", elf_copy, 0, true);
    if (!code.module)
        return malformed(dwfl_errmsg(-1));
    elf_copy = -1;
    dwfl_report_end(session, NULL, NULL);
    void **user_data;
    dwfl_module_info(code.module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
    *user_data = &debug_copy;

    g_autoptr(GArray) functions = code_add_frames(&code, table);
    code_add_symbols(&code, functions, table);
    return table_write(table, table_fd);
}
