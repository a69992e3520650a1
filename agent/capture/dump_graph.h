/* The heap graph of a dump that has just been written. Its process has the library to read it. */
#pragma once

#include "agent/capture/recorder.h"
#include "lib/base/input.h"

/** `about` describes the dump, as for dump_describe. Gives a .gcdump in a scratch file. */
Error *dump_graph_make(Capture *capture, const Input *core, const json_t *about, Input **ret);
