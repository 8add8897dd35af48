package guard

import (
	"cmp"
	"encoding/json"
	"strings"
)

// FindStringCasts reads the output of json_serialize_plan. For each string constant that the binder casts
// implicitly, it returns the target type in lowercase. bound is false if the statement has no plan.
func FindStringCasts(serialized []byte) (typesByConstant map[string]string, bound bool) {
	var plan node
	if json.Unmarshal(serialized, &plan) != nil || plan["error"] == true {
		return nil, false
	}
	typesByConstant = map[string]string{}
	var selectedConstants []string
	columnCastType := ""
	visitNodes(plan, func(n node) bool {
		if operand := getImplicitCastOperand(n); operand != nil {
			castType := getFoldedString(getChild(n, "return_type"), "id")
			if text, isConstant := getStringConstant(operand); isConstant {
				typesByConstant[text] = castType
			} else if castType == "date" || IsRoundingType(castType) {
				columnCastType = castType
			}
		}
		if expressions, _ := n["expressions"].([]any); n["type"] == "LOGICAL_PROJECTION" {
			for _, expression := range expressions {
				if text, isConstant := getStringConstant(expression); isConstant {
					selectedConstants = append(selectedConstants, text)
				}
			}
		}
		return true
	})
	// A selected constant may be cast as a column, as in WITH p AS (SELECT '1.4' AS n) FROM s JOIN p ON id = n.
	for _, text := range selectedConstants {
		typesByConstant[text] = cmp.Or(typesByConstant[text], columnCastType)
	}
	return typesByConstant, true
}

// IsRoundingType reports whether a cast to a type that FindStringCasts returned can round a fraction.
func IsRoundingType(castType string) bool {
	return strings.Contains(castType, "int") && castType != "interval" || castType == "decimal"
}

// getImplicitCastOperand returns the operand of an implicit cast from text, or nil.
func getImplicitCastOperand(expression node) node {
	children, _ := expression["children"].([]any)
	arguments, _ := expression["arguments"].([]any)
	if expression["type"] != "OPERATOR_CAST" || len(children) != 1 || len(arguments) != 1 {
		return nil
	}
	operand, _ := children[0].(node)
	source, _ := arguments[0].(node)
	// An implicit cast has the position of its operand, unless planning has replaced that by a reference.
	if source["id"] != "VARCHAR" || operand["type"] != "BOUND_REF" && operand["query_location"] != expression["query_location"] {
		return nil
	}
	return operand
}

func getStringConstant(expression any) (text string, isConstant bool) {
	n, _ := expression.(node)
	text, isConstant = getChild(n, "value")["value"].(string)
	return text, isConstant
}
