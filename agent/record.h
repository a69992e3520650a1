/* `fleetprof-agent record`: one capture on this host into a file, with no collector. */
#pragma once

/** `words` follow the command's name and end with NULL. Gives the exit status. */
int record_main(char **words);
