"""The roles that a field can play in its table, beside its kind.

A field gets a role at inference if its kind allows that role and its heading has one of a language's terms for it.
A role is a first belief: training also looks at the values.
"""

ROLES = {
    "name": "It names the thing that a record describes.",
    "variant": "Things of one name differ in it, as shirts do in size.",
    "measure": "It holds a weight, a length or the like. That makes variants, unless each row's was measured anew.",
    "registry": "A register gives each thing one value of it, such as a VAT number or an ISBN.",
    "changing": "It changes over time or from one record of a thing to the next, as a price does.",
    "town": "It says in which town a thing is.",
    "year": "It holds years.",
    "alternative": "It holds further values of another field, as phone2, maiden_name and aliases do.",
    "birth": "It holds birth dates. A field has this role if its heading is one of those of the topic `birth`.",
    "gender": "It holds male and female. This role too goes by the topic of the heading.",
    "honorific": "It holds Mr, Mrs and the like.",
    "generation": "It holds Sr, Jr and the like.",
}
