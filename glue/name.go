package glue

import "github.com/bucketlake/bucketlake/internal/services/catalogs/glueapi"

// Name is a table's name in a catalog. Each part may have ASCII letters, digits and _.
type Name struct{ Database, Table string }

func (n Name) plain() glueapi.Name { return glueapi.Name(n) }

// String returns DATABASE.TABLE.
func (n Name) String() string { return n.plain().String() }

// MarshalText returns what String does.
func (n Name) MarshalText() ([]byte, error) { return n.plain().MarshalText() }

// UnmarshalText reads what [ParseName] does.
func (n *Name) UnmarshalText(text []byte) (err error) { return (*glueapi.Name)(n).UnmarshalText(text) }

// ParseName reads DATABASE.TABLE, and folds it to lower case as Glue does.
func ParseName(text string) (Name, error) {
	name, err := glueapi.ParseName(text)
	return Name(name), err
}
