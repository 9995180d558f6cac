package jsonscan

import "fmt"

// Raw reads the next value and returns it as it is written, with a string's quotes.
func (s *Scanner) Raw() ([]byte, error) {
	kind := s.Peek()
	start := s.pos
	if _, err := s.Text(kind); err != nil {
		return nil, err
	}
	return s.data[start:s.pos], nil
}

// Rest returns the text that was not yet read.
func (s *Scanner) Rest() []byte { return s.data[s.pos:] }

// Skip passes the first n bytes of Rest, which the caller has read.
func (s *Scanner) Skip(n int) { s.pos += n }

// Members reads an object. For each key it calls read, which must read the value,
// and may use the key only until then.
func (s *Scanner) Members(read func(key []byte) error) (err error) {
	if kind := s.Peek(); kind == Invalid {
		return s.expected("an object")
	} else if kind != Object {
		return fmt.Errorf("expected an object, found %s", kind)
	}
	for more := s.Enter(Object); more; more, err = s.More(Object) {
		key, err := s.Key()
		if err == nil {
			err = read(key)
		}
		if err != nil {
			return err
		}
	}
	return err
}
