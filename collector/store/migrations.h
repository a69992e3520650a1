/* Brings a database to this version's schema. Safe when several collectors start together. */
#pragma once

#include "collector/store/db.h"

Error *migrate(Db *db);
