/* One client of mariadb-serve: as much of the MySQL text protocol as sysbench needs. */
#ifndef MARIADB_SESSION_H
#define MARIADB_SESSION_H

#include <stdatomic.h>
#include <stdint.h>

/* Serves the client on fd until it leaves, adding each query to *queries.  Closes fd. */
void session_serve(int fd, _Atomic uint64_t *queries);

#endif
