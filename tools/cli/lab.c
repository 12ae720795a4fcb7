/* `tutti lab` hands over to the lab, and tells it where the programs are: always those that were
 * built or installed along with this one. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/files/file.h"
#include "proto/base/mem.h"
#include "tools/cli/command.h"

#define PYTHON "/usr/bin/python3"

/* `path` is as meson's options give it: absolute, or within the prefix. For free(). */
static char *path_within(const char *folder, const char *path)
{
    size_t size = strlen(folder) + strlen(path) + 2;
    char *joined = mem_new(size, 1);
    if (path[0] == '/')
        snprintf(joined, size, "%s", path);
    else
        snprintf(joined, size, "%s/%s", folder, path);
    return joined;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    if (len < suffix_len || strcmp(text + len - suffix_len, suffix) != 0)
        return false;
    text[len - suffix_len] = '\0';
    return true;
}

/* These two set the environment, and return the lab's script, for free(). */
static char *use_build(char *own_folder)
{
    char *marker = path_within(own_folder, "../build.ninja");
    bool built_here = access(marker, F_OK) == 0 && cut_suffix(own_folder, "/tools");
    free(marker);
    if (!built_here)
        return NULL;
    setenv("TUTTI_BUILD", own_folder, 1);
    unsetenv("TUTTI_PROGRAMS");
    return path_within(TUTTI_TOOLS_SOURCE, "lab/__main__.py");
}

static char *use_installed(char *own_folder)
{
    /* The prefix is found from this program's place, so that a staged or moved tree works. */
    const char *prefix = cut_suffix(own_folder, "/" TUTTI_BINDIR) ? own_folder : TUTTI_PREFIX;
    const char *const folders[] = {TUTTI_BINDIR, TUTTI_SBINDIR, TUTTI_LIBEXECDIR "/tutti"};
    char programs[COUNT_OF(folders) * 2 * PATH_MAX];
    for (size_t i = 0, len = 0; i < COUNT_OF(folders); i++) {
        char *folder = path_within(prefix, folders[i]);
        len += (size_t)snprintf(programs + len, sizeof programs - len, i ? ":%s" : "%s", folder);
        free(folder);
    }
    setenv("TUTTI_PROGRAMS", programs, 1);
    unsetenv("TUTTI_BUILD");
    return path_within(prefix, TUTTI_DATADIR "/tutti/lab/__main__.py");
}

static void exec_script(char *script, const struct invocation *call, struct error *err)
{
    char **args = mem_new(call->operand_count + 3, sizeof *args);
    args[0] = PYTHON;
    args[1] = script;
    memcpy(args + 2, call->operands, call->operand_count * sizeof *args);
    execv(PYTHON, args);
    error_format(err, "the lab needs " PYTHON ": %s", strerror(errno));
    free(args);
}

bool run_lab(const struct invocation *call, struct error *err)
{
    char self[PATH_MAX], folder[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return error_set(err, "cannot find this program's own path: %s", strerror(errno));
    if (!file_folder(folder, self, err))
        return false;
    char *script = use_build(folder);
    if (!script)
        script = use_installed(folder);
    if (access(script, R_OK) == 0)
        exec_script(script, call, err);
    else
        error_format(err, "the lab is missing: %s: %s", script, strerror(errno));
    free(script);
    return false;
}
