/* A command is a row in a table. Dispatch, help and "did you mean" all read those rows. */
#pragma once

#include "lib/base/files.h"
#include "lib/base/options.h"
#include "lib/views/view.h"

typedef struct Command Command;

typedef struct {
    const Command *command;
    Options *options;
    int status; /* the exit status when `run` returns no error */
} Invocation;

enum { ANY_NUMBER = INT32_MAX };

struct Command {
    const char *name;      /* one word, or two as in "job list" */
    const char *arguments; /* for the usage line; where it has KIND, a preset may stand */
    unsigned min_arguments, max_arguments;
    const char *summary;
    const char *details;  /* ends in a newline; or NULL */
    const char *examples; /* one a line; or NULL */
    OptionGroups options;
    bool local;         /* never talks to a collector */
    const Table *table; /* how command_print shows its report; it also brings --csv */
    const View *view;
    Error *(*run)(Invocation *invocation);
};

/* Each ends with an empty row. */
extern const Command up_commands[], access_commands[], fleet_commands[], capture_commands[],
    job_commands[], record_commands[], history_commands[];
extern const Command schedule_commands[], provider_commands[], finding_commands[];

extern const Command label_commands[], baseline_commands[], retention_commands[];
extern const Command doctor_commands[], trigger_commands[], configuration_commands[];
extern const Command symbol_commands[];

/** The command that runs `view`. */
Command view_command(const View *view);

/** The view that reports on a capture of this kind. */
const View *view_of_kind(const char *name);

/** Whether it has a use for PDBs. Accepts NULL. */
bool view_shows_lines(const View *view);

/** Runs `view` on a file, and prints it as `invocation` asks. */
Error *view_print_file(const Invocation *invocation, const View *view, const char *path);

/** The API path of what the first argument names, which may carry `prefix`, as in job:7. */
Error *command_path(const Invocation *invocation, const char *collection, const char *prefix,
                    const char *suffix, char **ret);

/** -o, and the file that it names. */
extern const OptionSpec output_options[];
Error *command_output(const Invocation *invocation, OutputFile **ret);

bool wants_json(const Invocation *invocation);
bool wants_csv(const Invocation *invocation);
bool wants_text(const Invocation *invocation);

/** Prints the report's warnings to stderr, then the report as JSON, CSV or text. */
void command_print(const Invocation *invocation, const json_t *report);

/** Prints the report for --json, and otherwise one line. */
void command_confirm(const Invocation *invocation, const json_t *report, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/** A line for people, on stderr. */
void print_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

void print_view(const Invocation *invocation, const View *view, const json_t *report);
/** An indented line for each column whose member has a value. `facts` ends with an empty row. */
void print_facts(const Column *facts, const json_t *object);

void print_warnings(const json_t *report);
void print_json(const json_t *report);
