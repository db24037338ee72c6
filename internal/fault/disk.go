package fault

import (
	"errors"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLite's primary result codes.
const (
	sqliteReadOnly = 8
	sqliteIOError  = 10
	sqliteCorrupt  = 11
	sqliteFull     = 13
)

// IsFull reports whether err comes from a disk without room, under files or under either database.
func IsFull(err error) bool {
	return isErrno(err, syscall.ENOSPC, syscall.EDQUOT) || isSQLite(err, sqliteFull) || isPostgres(err, "53100")
}

// IsDisk reports whether err comes from a disk that failed to read or write.
func IsDisk(err error) bool {
	return isErrno(err, syscall.EIO, syscall.EROFS, syscall.EFBIG) || isSQLite(err, sqliteReadOnly, sqliteIOError, sqliteCorrupt) || isPostgres(err, "58030")
}

func isErrno(err error, numbers ...syscall.Errno) bool {
	return slices.ContainsFunc(numbers, func(number syscall.Errno) bool { return errors.Is(err, number) })
}

// sqliteError spares every importer of this package the driver.
type sqliteError interface {
	error
	Code() int
}

func isSQLite(err error, codes ...int) bool {
	failure, ok := errors.AsType[sqliteError](err)
	return ok && slices.Contains(codes, failure.Code()&0xff)
}

func isPostgres(err error, code string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == code
}
