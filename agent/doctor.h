/* `fleetprof-agent doctor`, which `fleetprof doctor` runs for this host. */
#pragma once

/** Prints {hosts, processes} as a collector would list them, and gives the exit status. */
int doctor_main(void);
