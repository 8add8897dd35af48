package engine

import (
	"errors"

	"croft/records/internal/duck"
	"croft/records/internal/guard"
)

// checkedStatement is a statement that has passed the guard.
type checkedStatement struct {
	sql string
	// slots are positions in the text that was checked.
	slots []guard.Slot
}

func (c *catalog) checkStatement(conn *duck.Conn, sql string) (checkedStatement, error) {
	if statement, known := c.checked.Get(sql); known {
		return statement, nil
	}
	serialized, err := conn.QueryStrings("SELECT json_serialize_sql(?::VARCHAR)", sql)
	if err != nil {
		return checkedStatement{}, err
	}
	tree, err := guard.Check([]byte(serialized[0]), c.names)
	if errors.Is(err, guard.ErrSyntax) {
		err = errors.Join(conn.CheckSyntax(sql), err)
	}
	if err != nil {
		return checkedStatement{}, err
	}
	statement := checkedStatement{sql: sql, slots: tree.FindSlots()}
	timestamped, err := tree.RewriteForAppendedAt(c.timestamped)
	if err != nil {
		return checkedStatement{}, err
	}
	if timestamped != nil {
		printed, err := conn.QueryStrings("SELECT json_deserialize_sql(?::JSON)", string(timestamped))
		if err != nil {
			return checkedStatement{}, err
		}
		statement.sql = printed[0]
	}
	const maxCachedSQLBytes = 16 << 10
	if len(sql) <= maxCachedSQLBytes {
		c.checked.Add(sql, statement)
	}
	return statement, nil
}
