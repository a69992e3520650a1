/* Lets the views read dumps that are files of this machine. */
#pragma once

#include "lib/views/view.h"

/** Whether it can show a heap, or is `info`. */
bool view_reads_dumps(const View *view);

/** --dac, for those views. */
extern const OptionSpec dump_options[];

/** The options are borrowed for as long as views run. */
void dumps_enable(const Options *options);
